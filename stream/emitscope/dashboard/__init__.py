"""A web page and a JSON API over one or more pipelines, of which it is only a subscriber."""
