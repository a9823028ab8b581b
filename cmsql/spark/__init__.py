"""Spark DataFrames as sources. Importing this package does not import pyspark."""
