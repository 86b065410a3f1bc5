"""Files: graphs and answers in other programs' formats, and results in our own."""

from factorgraph.io.edge_lists import read_labels
from factorgraph.io.formats import read, read_network, write
from factorgraph.io.networks import Network
from factorgraph.io.stored import load, save

__all__ = ["Network", "load", "read", "read_labels", "read_network", "save", "write"]
