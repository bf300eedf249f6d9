# A Truss node for one card. Register it once: nomad job run truss-runner.nomad.hcl

variable "truss_node" {
  description = "The program, on each Nomad client."
  default     = "truss-node"
}

variable "env" {
  description = "The harness's keys and settings."
  type        = map(string)
  default     = {}
}

job "truss-runner" {
  type = "batch"

  parameterized {
    payload = "required"
  }

  group "runner" {
    # A join code works once, so a second start could only be refused.
    restart {
      attempts = 0
    }
    reschedule {
      attempts = 0
    }

    task "node" {
      driver       = "raw_exec"
      kill_timeout = "30s"
      env          = merge({ TRUSS_HOME = "$${NOMAD_TASK_DIR}/truss" }, var.env)

      dispatch_payload {
        file = "code"
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "exec \"$0\" join --once - < \"$NOMAD_TASK_DIR/code\"", var.truss_node]
      }

      resources {
        cpu    = 500
        memory = 1024
      }
    }
  }
}
