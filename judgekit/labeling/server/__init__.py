"""What runs inside the embedded Label Studio, which has Django and none of our dependencies."""
