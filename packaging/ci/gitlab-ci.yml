# Add to .gitlab-ci.yml, and set the CI variable HPCDIAG_DEB to the address of a package built for
# Debian 12. Change the lines that build and run your program.
hpcdiag:
  image: debian:12
  variables:
    OMPI_ALLOW_RUN_AS_ROOT: "1"
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1"
  before_script:
    - apt-get update
    - apt-get install -y curl gcc libopenmpi-dev openmpi-bin
    - curl -fsSL "$HPCDIAG_DEB" -o /tmp/hpcdiag.deb
    - apt-get install -y /tmp/hpcdiag.deb
  script:
    - mpicc -g -O2 app.c -o app
    - hpcdiag run -o capture --verify --check -- mpirun -n 2 --oversubscribe ./app
  after_script:
    - hpcdiag report capture --format junit -o hpcdiag.xml
  artifacts:
    when: always
    paths: [capture/report.html]
    reports:
      junit: hpcdiag.xml
