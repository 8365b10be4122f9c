# How `train` makes one classifier for all its tasks. Its last epoch is kept.
extends: fast
method: multitask
min_steps: 120              # few rows get more epochs
