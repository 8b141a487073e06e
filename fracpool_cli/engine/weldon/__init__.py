"""Weldon pooling: the k highest and k lowest values of each channel."""
