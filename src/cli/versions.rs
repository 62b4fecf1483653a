//! The checks of `doctor` on other programs' versions: the agents on the path and in panes, and git.
