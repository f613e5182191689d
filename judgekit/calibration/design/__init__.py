"""What was sampled: the outputs, their reference labels, and the labels' sampling weights."""
