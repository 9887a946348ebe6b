raise RuntimeError("A script that has nothing to do with scheduling.")
