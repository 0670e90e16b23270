"""People's labels: what they are about, where they are kept, and which are a random draw."""
