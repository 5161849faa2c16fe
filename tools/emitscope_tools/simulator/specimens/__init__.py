"""Random single emissions of every label, each as the survey would cut it out: the identifier's examples.

A family takes the number of cells wanted (duration times bandwidth) and renders about that many.
"""
