"""`make chaos`: the same chat through a calm run and a stormy one."""
