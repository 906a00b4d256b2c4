"""Quality control of station hours. It flags readings and never changes them."""
