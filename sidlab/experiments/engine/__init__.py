"""Plans an experiment on a corpus, and runs its tasks locally or on a cluster."""
