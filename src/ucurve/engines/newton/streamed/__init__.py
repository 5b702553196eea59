"""Newton's method on rows that stay in their files.

A pass sums the loss, its gradient and some Hessians in each fold, at many points at once. About
each point those give a quadratic that stands in for the rows, and the solvers for rows in memory
minimise that. The next pass is at the new points. Gradients are exact, so the limit is too.
"""
