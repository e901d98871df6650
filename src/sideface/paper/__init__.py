"""The paper's normalisation, regions and local binary patterns."""
