"""The main job: review first drafts, tune the texts, and cut those that are too long."""
