"""Random single emissions of every label, each as the survey would cut it out: the identifier's examples.

A family takes the time-bandwidth product wanted, and renders about that much.
"""
