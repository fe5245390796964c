import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a scratch file, line ends untouched."""

    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def mgf(write):
    """An MGF file with one block for each header, whose fields are separated by spaces."""

    def mgf(*headers, peaks="110.07 20\n138.06 100\n"):
        blocks = ["\n".join(header.split()) for header in headers]
        return write("spectra.mgf", "".join(f"BEGIN IONS\n{block}\n{peaks}END IONS\n" for block in blocks))

    return mgf
