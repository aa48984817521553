"""Real agent programs and a scripted model, for experiments and tests alike."""
