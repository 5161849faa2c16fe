"""From samples to detections. Nothing here knows a socket or a file."""
