# Copy to .github/workflows/hpcdiag.yml, and set the repository variable HPCDIAG_DEB to the address
# of a package built for Debian 12. Change the steps that build and run your program.
name: hpcdiag
on: [push, pull_request]
jobs:
  diagnose:
    runs-on: ubuntu-latest
    container: debian:12
    permissions:
      actions: read
      contents: read
      security-events: write
    env:
      HPCDIAG_DEB: ${{ vars.HPCDIAG_DEB }}
      OMPI_ALLOW_RUN_AS_ROOT: 1
      OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: 1
    steps:
      - name: Install
        run: |
          apt-get update
          apt-get install -y curl git gcc libopenmpi-dev openmpi-bin
          curl -fsSL "$HPCDIAG_DEB" -o /tmp/hpcdiag.deb
          apt-get install -y /tmp/hpcdiag.deb
      - uses: actions/checkout@v4
      - name: Build
        run: mpicc -g -O2 app.c -o app
      - name: Run
        run: hpcdiag run -o capture --verify --check -- mpirun -n 2 --oversubscribe ./app
      - name: Report
        if: always()
        run: |
          hpcdiag report capture --format markdown >> "$GITHUB_STEP_SUMMARY"
          hpcdiag report capture -o hpcdiag.sarif
      - uses: github/codeql-action/upload-sarif@v3
        if: always()
        with:
          sarif_file: hpcdiag.sarif
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: hpcdiag
          path: capture/report.html
