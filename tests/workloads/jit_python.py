"""Right answer: hot_leaf has most of the time, under hot_caller."""

import os
import time


def hot_leaf():
    total = 0
    for number in range(10000):
        total += number * number


def hot_caller():
    while time.process_time() < 0.4:
        hot_leaf()


hot_caller()
print("truth count pid", os.getpid())
