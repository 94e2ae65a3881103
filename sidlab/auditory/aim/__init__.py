"""The Auditory Image Model after the cochlea: NAP, strobes, temporal integration and boxes."""
