"""Turns the JSON of a shmq-bench run into tables and charts."""
