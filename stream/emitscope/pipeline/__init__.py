"""The live pipeline: ingest, preprocess, infer and publish, joined by ZeroMQ."""
