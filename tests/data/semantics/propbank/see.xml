<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="see">
    <roleset id="see.01" name="take in by eye">
      <aliases>
        <alias pos="v">see</alias>
      </aliases>
      <roles>
        <role descr="who looks" f="PAG" n="0">
          <rolelinks>
            <rolelink class="noticing-904" resource="VerbNet" version="verbnet3.3">experiencer</rolelink>
            <rolelink class="noticing-904" resource="VerbNet" version="verbnet3.4">experiencer</rolelink>
          </rolelinks>
        </role>
        <role descr="what is in sight" f="PPT" n="1">
          <rolelinks>
            <rolelink class="noticing-904" resource="VerbNet" version="verbnet3.3">stimulus</rolelink>
            <rolelink class="noticing-904" resource="VerbNet" version="verbnet3.4">stimulus</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="noticing-904" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="noticing-904" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
  </predicate>
</frameset>
