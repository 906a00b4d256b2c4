"""Concentrations between the stations.

A sample is a row with `station`, `time`, `latitude`, `longitude` and any covariates; a known one also has `value`.
"""
