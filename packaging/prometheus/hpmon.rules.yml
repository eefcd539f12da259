# Recording rules for hpmon. The alerts and the cluster and health dashboards need them.
groups:
  - name: hpmon.rules
    rules:
      # A node that pushes gets no `up` from a scrape. It is down after three minutes of silence,
      # and forgotten after a day. The rule reads its own past, which spares it a day of samples.
      - record: node:hpmon_last_push:timestamp_seconds
        expr: |
          max by (job, instance, hostname) (timestamp(hpmon_remote_write_info))
            or last_over_time(node:hpmon_last_push:timestamp_seconds[1h]) > time() - 86400
      - record: up
        expr: time() - node:hpmon_last_push:timestamp_seconds < bool 180

      # 1 for each node that answers. A join with it adds the CPU model, and ends a dead node's
      # series at once. topk keeps the newest, should an old version's series linger.
      - record: node:hpmon_model:info
        expr: group without (version) (topk by (job, instance) (1, timestamp(hpmon_build_info)))
      # The age of the data when it was scraped, so that the scrape interval adds nothing.
      - record: node:hpmon_data_age:seconds
        expr: timestamp(hpmon_agent_rotation_timestamp_seconds) - hpmon_agent_rotation_timestamp_seconds

      # A total over the time for which it was measured. That takes in every rotation, scraped or
      # not, and a pause does not count as idle time.
      - record: node:hpmon_flops:rate5m
        expr: |
          rate(hpmon_node_flops_total[5m])
            / ignoring (metric) (rate(hpmon_node_measured_seconds_total{metric="flops_total"}[5m]) > 0)
            * on (job, instance) group_left (model) node:hpmon_model:info
      - record: node:hpmon_memory_bytes:rate5m
        expr: |
          rate(hpmon_node_memory_bytes_total[5m])
            / ignoring (metric) (rate(hpmon_node_measured_seconds_total{metric="memory_bytes_total"}[5m]) > 0)
            * on (job, instance) group_left (model) node:hpmon_model:info
      - record: node:hpmon_package_joules:rate5m
        expr: |
          rate(hpmon_node_package_energy_joules_total[5m])
            / ignoring (metric) (rate(hpmon_node_measured_seconds_total{metric="package_energy_joules_total"}[5m]) > 0)
            * on (job, instance) group_left (model) node:hpmon_model:info
      - record: node:hpmon_instructions:rate5m
        expr: |
          rate(hpmon_node_instructions_total[5m])
            / ignoring (metric) (rate(hpmon_node_measured_seconds_total{metric="instructions_total"}[5m]) > 0)
            * on (job, instance) group_left (model) node:hpmon_model:info
      - record: node:hpmon_cycles:rate5m
        expr: |
          rate(hpmon_node_cycles_total[5m])
            / ignoring (metric) (rate(hpmon_node_measured_seconds_total{metric="cycles_total"}[5m]) > 0)
            * on (job, instance) group_left (model) node:hpmon_model:info
      - record: node:hpmon_instructions_per_cycle:ratio_rate5m
        expr: node:hpmon_instructions:rate5m / (node:hpmon_cycles:rate5m > 0)

      # These have no totals, so they are means of the rotations that were scraped.
      - record: node:hpmon_busy_ratio:avg5m
        expr: |
          avg_over_time(hpmon_node_busy_ratio[5m])
            * on (job, instance) group_left (model) node:hpmon_model:info
      # Weighted by the busy share, so that the low clock of a job's idle phases does not count.
      # One thread on each core of two makes a socket 0.5 busy.
      - record: socket:hpmon_busy_clock_hertz:avg5m
        expr: |
          (
            avg_over_time((hpmon_socket_clock_hertz * hpmon_socket_busy_ratio)[5m:])
              / (avg_over_time((hpmon_socket_busy_ratio and hpmon_socket_clock_hertz)[5m:]) > 0.4)
          )
            * on (job, instance) group_left (model) node:hpmon_model:info
      # A median of fewer than four sockets says too little of what is normal.
      - record: model:hpmon_busy_clock_hertz:median
        expr: |
          quantile by (cluster, model) (0.5, socket:hpmon_busy_clock_hertz:avg5m)
            and count by (cluster, model) (socket:hpmon_busy_clock_hertz:avg5m) >= 4
      - record: socket:hpmon_busy_clock_to_median:ratio
        expr: |
          socket:hpmon_busy_clock_hertz:avg5m
            / on (cluster, model) group_left () model:hpmon_busy_clock_hertz:median

      - record: model:hpmon_nodes:count
        expr: count by (cluster, model) (node:hpmon_model:info)
      - record: model:hpmon_flops:rate5m
        expr: sum by (cluster, model) (node:hpmon_flops:rate5m)
      - record: model:hpmon_memory_bytes:rate5m
        expr: sum by (cluster, model) (node:hpmon_memory_bytes:rate5m)
      - record: model:hpmon_package_joules:rate5m
        expr: sum by (cluster, model) (node:hpmon_package_joules:rate5m)

      # The kernel's own counters, which run all of the time. What one node sends, another receives.
      - record: model:hpmon_infiniband_transmit_bytes:rate5m
        expr: |
          sum by (cluster, model) (
            rate(hpmon_infiniband_transmit_bytes_total[5m])
              * on (job, instance) group_left (model) node:hpmon_model:info
          )
      - record: model:hpmon_lustre_bytes:rate5m
        expr: |
          sum by (cluster, model) (
            (rate(hpmon_lustre_read_bytes_total[5m]) + rate(hpmon_lustre_write_bytes_total[5m]))
              * on (job, instance) group_left (model) node:hpmon_model:info
          )
      - record: model:hpmon_nfs_bytes:rate5m
        expr: |
          sum by (cluster, model) (
            (rate(hpmon_nfs_read_bytes_total[5m]) + rate(hpmon_nfs_write_bytes_total[5m]))
              * on (job, instance) group_left (model) node:hpmon_model:info
          )

      # Running jobs, over the nodes that measure them. Estimated shares of a socket are included.
      - record: job_id:hpmon_flops:rate5m
        expr: |
          sum by (cluster, job_id, user) (
            avg_over_time(hpmon_job_flops_per_second[5m]) and hpmon_job_running == 1
          )
      - record: job_id:hpmon_memory_bytes:rate5m
        expr: |
          sum by (cluster, job_id, user) (
            avg_over_time(hpmon_job_memory_bytes_per_second[5m]) and hpmon_job_running == 1
          )
      - record: job_id:hpmon_package_joules:rate5m
        expr: |
          sum by (cluster, job_id, user) (
            avg_over_time(hpmon_job_package_power_watts[5m]) and hpmon_job_running == 1
          )
      # Of its most affected node.
      - record: job_id:hpmon_io_wait:ratio_rate5m
        expr: |
          max by (cluster, job_id, user) (
            rate(hpmon_job_io_wait_seconds_total[5m]) and hpmon_job_running == 1
          )
      - record: job_id:hpmon_idle_cores:avg5m
        expr: |
          sum by (cluster, job_id, user) (
            avg_over_time(hpmon_job_idle_cores[5m]) and hpmon_job_idle_cores
          )
      - record: job_id:hpmon_idle_cores:ratio
        expr: |
          job_id:hpmon_idle_cores:avg5m / sum by (cluster, job_id, user) (
            avg_over_time(hpmon_job_cores[5m]) and hpmon_job_idle_cores
          )

      # GPUs. One reading that came late must not end a series, so these go by the node and the job.
      - record: gpu:hpmon_utilization_ratio:avg5m
        expr: |
          avg_over_time(hpmon_gpu_utilization_ratio[5m])
            * on (job, instance) group_left (model) node:hpmon_model:info
      - record: node:hpmon_gpu_power_watts:avg5m
        expr: |
          sum without (gpu) (avg_over_time(hpmon_gpu_power_watts[5m]))
            * on (job, instance) group_left (model) node:hpmon_model:info
      - record: job_id:hpmon_gpu_busy_ratio:avg5m
        expr: |
          avg by (cluster, job_id, user) (
            avg_over_time(hpmon_job_gpu_busy_ratio[5m]) and ignoring (gpu) hpmon_job_running == 1
          )
      - record: job_id:hpmon_gpu_power_watts:avg5m
        expr: |
          sum by (cluster, job_id, user) (
            avg_over_time(hpmon_job_gpu_power_watts[5m]) and ignoring (gpu) hpmon_job_running == 1
          )
      # By the means, so that a GPU which works and waits by turns is not idle.
      - record: job_id:hpmon_idle_gpus:count
        expr: |
          sum by (cluster, job_id, user) (
            (
              avg_over_time(hpmon_job_gpu_sm_active_ratio[5m]) < bool 0.05 == 1
                or avg_over_time(hpmon_job_gpu_busy_ratio[5m]) < bool 0.05
            )
              and ignoring (gpu) hpmon_job_running == 1
          )

      # A socket's pace: instructions in a second of a busy CPU's time. Ranks that wait for each
      # other all have the FLOP/s of the slowest, so those would not show it. Without the jobs'
      # own series of sockets, the sockets of a node that runs one job stand for that job.
      - record: job_socket:hpmon_instructions_per_busy_second:avg5m
        expr: |
          (
            avg_over_time((hpmon_job_socket_instructions_per_second / hpmon_job_socket_cpus and hpmon_job_socket_busy_ratio)[5m:])
              / (avg_over_time((hpmon_job_socket_busy_ratio and hpmon_job_socket_instructions_per_second)[5m:]) > 0.4)
              and hpmon_job_socket_cpus
            or on (job, instance)
            avg_over_time((hpmon_socket_instructions_per_second and hpmon_socket_busy_ratio)[5m:])
              / (avg_over_time((hpmon_socket_busy_ratio and hpmon_socket_instructions_per_second)[5m:]) > 0.4)
              / count without (cpu, core) (hpmon_cpu_busy_ratio)
              * on (job, instance) group_left (job_id, user) (
                hpmon_job_running == 1 and on (job, instance) sum by (job, instance) (hpmon_job_running) == 1
              )
          )
            * on (job, instance) group_left (model) node:hpmon_model:info
      # Of two sockets, either may be the odd one.
      - record: job_socket:hpmon_pace_to_median:ratio
        expr: |
          job_socket:hpmon_instructions_per_busy_second:avg5m
            / on (cluster, job_id, model) group_left () (
              quantile by (cluster, job_id, model) (0.5, job_socket:hpmon_instructions_per_busy_second:avg5m)
                and count by (cluster, job_id, model) (job_socket:hpmon_instructions_per_busy_second:avg5m) >= 3
            )

  # The cluster dashboard adds these up, and relies on their interval.
  - name: hpmon.accounts
    interval: 1m
    rules:
      - record: account:hpmon_package_joules:rate5m
        expr: sum by (cluster, account) (rate(hpmon_account_package_energy_joules_total[5m]))
      - record: account:hpmon_flops:rate5m
        expr: sum by (cluster, account) (rate(hpmon_account_flops_total[5m]))
      - record: account:hpmon_allocated_cpu_seconds:rate5m
        expr: sum by (cluster, account) (rate(hpmon_account_allocated_cpu_seconds_total[5m]))
