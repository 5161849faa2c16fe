"""SigMF: its metadata and annotations, and all that writes them. `sources.formats.sigmf` opens its samples."""
