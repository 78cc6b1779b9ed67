"""Generates MPI programs that have one fault each, and their correct twins."""
