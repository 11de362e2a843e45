"""A project and its working trees."""
