"""Who is in the study, and how its labels were drawn and weighted."""
