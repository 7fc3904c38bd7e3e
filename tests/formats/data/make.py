"""Writes the files in this folder, so that Weft's readers are tested against NumPy and Pillow."""

import io
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import ExifTags, Image, ImageOps

FOLDER = Path(__file__).parent


def write_arrays() -> None:
    counting = np.arange(24).reshape(2, 3, 4)
    arrays = {
        "fortran": np.asfortranarray(counting.astype("<f4")),
        "big_endian": counting.astype(">i8"),
        "both/half": np.asfortranarray(counting.astype(">f2")),
        "scalar": np.array(True),
        "empty": np.zeros((0, 3), np.uint8),
    }
    np.savez(FOLDER / "stored.npz", allow_pickle=False, **arrays)
    np.savez_compressed(FOLDER / "deflated.npz", allow_pickle=False, **arrays)
    (FOLDER / "streamed.npz").write_bytes(streamed_archive(arrays))


class Pipe(io.BytesIO):
    def tell(self) -> int:
        raise OSError("a pipe has no position")


def streamed_archive(arrays: dict[str, np.ndarray]) -> bytes:
    """As other zip tools write: data descriptors, zip64 throughout, a comment and extra entries."""
    pipe = Pipe()
    with (
        mock.patch("zipfile.ZIP64_LIMIT", 0),
        zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        archive.comment = b"arrays"
        archive.writestr(zipfile.ZipInfo("both/"), b"")
        for number, (name, array) in enumerate(arrays.items()):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(number % 3 + 1, 0))
        archive.writestr(zipfile.ZipInfo("__MACOSX/._scalar.npy"), b"attributes")
    return pipe.getvalue()


def resized(picture: Image.Image, height: int, width: int) -> np.ndarray:
    size, method = (width, height), Image.Resampling.BILINEAR
    bands = [band.convert("F").resize(size, method) for band in picture.split()]
    return np.dstack([np.asarray(band) for band in bands])


def write_pictures() -> None:
    noise = np.random.default_rng(0).integers(0, 256, (6, 11, 4), np.uint8)
    rgba = Image.fromarray(noise)
    rgb = rgba.convert("RGB")
    rgba.save(FOLDER / "rgba.png")
    rgb.save(FOLDER / "rgb.png")
    rgba.convert("LA").save(FOLDER / "grey_alpha.png")
    rgb.quantize(8).save(FOLDER / "palette.png", transparency=0)
    Image.fromarray(np.array([[0, 128, 65535]], np.uint16)).save(FOLDER / "grey16.png")
    rgb.convert("1").save(FOLDER / "one_bit.png")
    rgb.convert("L").save(FOLDER / "grey.jpg")
    rgb.convert("CMYK").save(FOLDER / "cmyk.jpg")
    rgb.save(FOLDER / "progressive.jpg", progressive=True, subsampling=0)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    rgb.save(FOLDER / "turned.jpg", exif=exif, quality=95, subsampling=0)
    for orientation in range(1, 9):
        exif[ExifTags.Base.Orientation] = orientation
        exif.endian = "<>"[orientation % 2]
        rgb.crop((0, 0, 3, 2)).save(FOLDER / f"orientation{orientation}.png", exif=exif)

    expected = {
        path.name: np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGBA"))
        for path in sorted([*FOLDER.glob("*.png"), *FOLDER.glob("*.jpg")])
        if path.name != "grey16.png"  # Pillow clips 16-bit values instead of scaling them.
    }
    expected["grey"] = np.asarray(rgb.convert("L"))[..., None]
    expected["stretched"] = resized(rgb, 9, 4)
    expected["cropped"] = resized(rgb, 4, 7)[:3, 2:5]
    np.savez_compressed(FOLDER / "pictures.npz", allow_pickle=False, **expected)


if __name__ == "__main__":
    write_arrays()
    write_pictures()
