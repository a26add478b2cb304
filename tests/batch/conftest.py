from image_files import blur

__all__ = ["blur"]
