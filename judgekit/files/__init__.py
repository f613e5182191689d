"""Opening users' files safely, and writing ours without harming theirs."""
