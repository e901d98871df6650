"""The paper's description of a face: normalisation, regions and local binary patterns."""
