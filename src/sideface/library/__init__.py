"""The gallery, and the jobs that are done with one."""
