"""The figures of the two papers, and of what they left open."""
