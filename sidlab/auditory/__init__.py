"""Auditory models, one stage per module.

Conventions: a stage is a Spec that consumes consecutive blocks of input and yields blocks of output, whose
values do not depend on the block sizes. To process a whole array, pass a list of one block. Time is the
first axis of a block. Channel 0 has the lowest centre frequency.
"""
