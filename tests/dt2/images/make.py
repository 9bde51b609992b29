"""Writes this folder's pictures with Pillow. Upright, each is 32 x 16: red and green above blue and white."""

from pathlib import Path

from PIL import Image, ImageOps

FOLDER = Path(__file__).parent
TURN = Image.Transpose
STORED_AS = {
    2: TURN.FLIP_LEFT_RIGHT,
    3: TURN.ROTATE_180,
    4: TURN.FLIP_TOP_BOTTOM,
    5: TURN.TRANSPOSE,
    6: TURN.ROTATE_90,
    7: TURN.TRANSVERSE,
    8: TURN.ROTATE_270,
}
JPEG = {"quality": 95, "subsampling": 0, "optimize": True}

picture = Image.new("RGB", (32, 16), "white")
picture.paste((255, 0, 0), (0, 0, 16, 8))
picture.paste((0, 255, 0), (16, 0, 32, 8))
picture.paste((0, 0, 255), (0, 8, 16, 16))

picture.save(FOLDER / "progressive.jpg", progressive=True, **JPEG)
picture.convert("CMYK").save(FOLDER / "cmyk.jpg", **JPEG)
picture.convert("L").save(FOLDER / "grey.jpg", **JPEG)
for orientation, turn in STORED_AS.items():
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = FOLDER / f"orientation-{orientation}.jpg"
    picture.transpose(turn).save(path, exif=exif, **JPEG)
    assert ImageOps.exif_transpose(Image.open(path)).getpixel((0, 0))[0] > 250

picture.save(FOLDER / "plain.png")
picture.convert("L").convert("I").point(lambda v: v * 257).convert("I;16").save(FOLDER / "grey-16-bit.png")
picture.save(FOLDER / "interlaced.gif", interlace=True)
picture.save(FOLDER / "animated.gif", save_all=True, append_images=[ImageOps.invert(picture)], interlace=False)

clear = picture.convert("RGBA")
clear.paste((0, 0, 0, 0), (16, 8, 32, 16))
clear.save(FOLDER / "transparent.png")
clear.save(FOLDER / "transparent.gif")
