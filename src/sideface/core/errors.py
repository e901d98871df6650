"""The errors that sideface raises on purpose. Each message names the cause and the next step."""


class SidefaceError(Exception):
    """Base of all the errors below."""


class UsageError(SidefaceError, ValueError):
    """The call itself is wrong: a bad option, name or combination."""


class PhotoError(SidefaceError):
    """A photo or video cannot be read."""


class FaceError(SidefaceError):
    """A photo holds no face that can be used."""


class MixedPeopleError(FaceError):
    """The photos under one name show many people."""


class DataError(SidefaceError):
    """A table, folder or data set cannot be understood."""


class ModelError(SidefaceError):
    """Weights or a model file are missing, damaged or of the wrong kind."""


class GalleryError(SidefaceError):
    """A gallery cannot be opened, read or changed."""


class DamageError(GalleryError):
    """Something stored is not as it was written."""


class TemplateDamageError(DamageError):
    """What is damaged can be made again from the stored crops."""


class OutOfMemoryError(PhotoError):
    """A photo is whole, but there is too little memory for it."""

    def __init__(
        self, message: str = "out of memory; close other programs, or save a smaller copy"
    ) -> None:
        super().__init__(message)


class NotEnrolledError(GalleryError):
    """The gallery holds no such person or photo."""


def no_such_face(face: int) -> NotEnrolledError:
    return NotEnrolledError(f"there is no face {face}; see `sideface faces`")


def no_such_group(group: int) -> NotEnrolledError:
    return NotEnrolledError(f"there is no group {group}; see `sideface groups`")
