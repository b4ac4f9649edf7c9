FROM jobexec-busybox
COPY entry.sh /entry.sh
ENTRYPOINT ["sh", "/entry.sh"]
