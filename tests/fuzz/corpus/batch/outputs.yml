defaults: {image: i, memory: 1Gi, volume: "~/a:/a", mount: "type=bind,src=~,dst=/b"}
jobs:
  a: {host: true, matrix: {n: [1, 2]}, max-parallel: 1, run: echo n=1 >> $JOBEXEC_OUTPUT}
  b:
    needs: a
    if: needs.a.outputs.n
    run: ${{ fromJSON(needs.a.outputs.n).x }} ${{ toJSON(needs.a.outputs) }} ${{ needs.a.outputs.* }}
