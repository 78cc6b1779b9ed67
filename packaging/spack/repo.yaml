repo:
  namespace: hpcdiag
