"""Have a study's sample labelled."""
