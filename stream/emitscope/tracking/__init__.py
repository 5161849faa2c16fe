"""Follows emissions from frame to frame."""
