"""Receivers in their own protocols. docs/receivers.md describes them."""
