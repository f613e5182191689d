"""From verdicts and weighted labels to means, gaps and error rates, each with its uncertainty."""
