"""A JPEG decoder that gives libjpeg-turbo's pixels, and declines whatever it is not sure of.

A file passes through `header` and `layout` while its batch is planned. A baseline one then goes through
`stream`, `huffman`, `index` or `survey`, and `blocks`, of which the last two run on `lanes`; the others
through `progressive`. Both end in `planes`, with `idct`, and `colour`. `decoder` ties these together.
"""
