class RigError(Exception):
    """The rig could not do what was asked."""


class CommandFailed(RigError):
    """A command in a guest exited with a status other than 0."""


class CommandTimedOut(RigError):
    """A command in a guest did not get there in time."""


class GuestDown(RigError):
    """The guest was killed, or crashed."""


class KernelFault(RigError):
    """A guest's kernel log shows a fault."""
