"""The comparison of CSMA-CA with ns-3, which needs g++ and Debian's libns3-dev."""
