"""The operator's view of the detections: emitters, alerts, history and pictures."""
