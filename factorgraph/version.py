"""The library's version, which every result records."""

VERSION = "0.1.0"
