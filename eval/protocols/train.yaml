# `fast`, with one classifier for all the tasks that are given. A study's heads use it.
extends: fast
method: multitask
