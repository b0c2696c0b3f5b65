"""The architectures to load. Given this package, SGLang skips importing its hundreds of others."""
