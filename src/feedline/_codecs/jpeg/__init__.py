"""A baseline JPEG decoder that gives libjpeg-turbo's pixels, and declines whatever it is not sure of.

A file passes through `header` and `layout` while its batch is planned, and then through `stream`,
`huffman`, `index` or `survey`, `blocks` with `idct`, and `colour`. `decoder` ties these together.
The survey and the blocks run on `lanes`.
"""
