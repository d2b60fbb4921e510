package cm

import (
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// stages is a buffer on a GPU as an mtl.Stream. It passes through two stages of pinned memory, so that the GPU
// copies one while the library works on the other.
type stages struct {
	mtl.GPUMemory // the library's side of the stream
	module        *module
	buf           datatype.Buffer
	receives      bool
	library, gpu  stage // the one that each is working on
}

// stage holds size bytes of the buffer from start.
type stage struct {
	*accelerator.Copy // nil if it holds nothing
	start, size       int64
}

func (m *module) newStages(buf datatype.Buffer) *stages {
	s := &stages{module: m, buf: buf}
	s.GPUMemory = m.limits.UseStream(s)
	m.streams++
	return s
}

// must ends the job as Pack would, since the library cannot be told to give up a message.
func must(err error) {
	if err != nil {
		panic(datatype.DeviceError{Err: err})
	}
}

func (s *stages) begin(direction accelerator.Direction, start int64) stage {
	c, err := s.buf.Device().Begin(direction)
	must(err)
	return stage{Copy: c, start: start}
}

func (t *stage) holds(offset int64) bool { return t.start <= offset && offset < t.start+t.size }

func (t *stage) free() {
	if t.Copy != nil {
		t.Free()
	}
	*t = stage{}
}

// finish waits for the GPU, and returns its stage.
func (s *stages) finish() (done stage) {
	done, s.gpu = s.gpu, stage{}
	if done.Copy != nil {
		must(done.Wait())
	}
	return done
}

// download has the GPU start on the stage that begins at start.
func (s *stages) download(start int64) {
	if size := min(s.buf.Size()-start, accelerator.StageSize); size > 0 {
		s.gpu = s.begin(accelerator.ToHost, start)
		s.gpu.size = size
		s.buf.Slice(start, size).Stage(s.gpu.Copy)
	}
}

func (s *stages) Read(part []byte, offset int64) {
	for t := &s.library; len(part) > 0; {
		switch {
		case t.holds(offset):
			n := copy(part, t.Stage[offset-t.start:t.size])
			part, offset = part[n:], offset+int64(n)
		case s.gpu.holds(offset):
			t.free()
			*t = s.finish()
			s.download(t.start + t.size)
		default:
			unwanted := s.finish()
			unwanted.free()
			s.download(offset)
		}
	}
}

func (s *stages) Write(part []byte, offset int64) {
	s.receives = true
	for t := &s.library; len(part) > 0; {
		if offset != t.start+t.size || t.size == accelerator.StageSize {
			s.upload()
		}
		if t.Copy == nil {
			*t = s.begin(accelerator.ToDevice, offset)
		}
		n := copy(t.Stage[t.size:], part)
		part, offset, t.size = part[n:], offset+int64(n), t.size+int64(n)
	}
}

// upload gives the GPU what the library has written.
func (s *stages) upload() {
	done := s.finish()
	done.free()
	s.gpu, s.library = s.library, stage{}
	if s.gpu.Copy != nil {
		s.buf.Slice(s.gpu.start, s.gpu.size).Stage(s.gpu.Copy)
	}
}

// Release returns once all that has been written is on the GPU.
func (s *stages) Release() {
	if s.receives {
		s.upload()
	}
	done := s.finish()
	done.free()
	s.library.free()
	s.GPUMemory.Release()
	s.module.streams--
}
